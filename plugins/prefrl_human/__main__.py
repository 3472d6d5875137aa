"""`python -m prefrl_human > my-problem.csv` copies the worked example, to edit it."""

import sys

from prefrl_human import FILE

if __name__ == "__main__":
    sys.stdout.write(FILE.read_text(encoding="utf-8"))
