import pytest

from prefrl import InputError, create
from prefrl.checks.fixtures import Slide
from prefrl.runs.composition import assemble
from prefrl_oracles import Matrix


def test_a_sheet_of_a_workbook_and_text_in_any_encoding_give_the_same_table(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    for name, chance in ("old", 0.6), ("new", 0.7):
        sheet = book.create_sheet(name)
        sheet.append([0.5, chance])
        sheet.append([1 - chance, 0.5])
    book.save(tmp_path / "wins.xlsx")
    (tmp_path / "wins.txt").write_bytes("0.5 0.7\n0.3 0.5\n".encode("cp500"))
    for spec in "wins.xlsx,sheet=new", "wins.txt,encoding=cp500":
        oracle = create("oracle", f"matrix:{tmp_path / spec}")
        assert oracle.fingerprint() == Matrix.example().fingerprint()


def test_a_continuous_problem_is_refused():
    class Learner:
        offers = frozenset({"continuous"})

        def learn(self, world):
            pass

    with pytest.raises(InputError, match="this problem is continuous"):
        assemble(Learner(), Matrix.example(), Slide())
