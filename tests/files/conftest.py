import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few kilobytes of text span many blocks and parts."""
    monkeypatch.setattr("basisfit.tables.files.blocks.BLOCK_BYTES", 512)
    monkeypatch.setattr("basisfit.tables.files.text.BLOCK_BYTES", 512)
