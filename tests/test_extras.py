import pytest

from bregman import extras


def test_a_missing_extra_says_what_to_install():
    with pytest.raises(ImportError, match=r'needs absent, .* bregman\[spark\].* pip install ".\[spark\]"'):
        extras.require("spark", "json", "absent")


def test_a_broken_extra_keeps_its_own_error(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("import absent")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match="No module named 'absent'"):
        extras.require("broken")
