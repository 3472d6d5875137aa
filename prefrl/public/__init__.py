"""Every name that `prefrl` exports. None of them imports numba, scipy or matplotlib."""
