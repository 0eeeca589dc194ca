import os
import time

from ingest.inbox import waiting_files
from ingest.settings import InboxSettings


def test_a_settled_file_does_not_wait_again_when_its_name_is_made_storable(tmp_path):
    (tmp_path / "listings").mkdir()
    (tmp_path / "listings" / os.fsdecode(b"b\xe4.csv")).write_text("rent\n900\n")
    time.sleep(1.1)
    waiting = waiting_files(InboxSettings(folder=tmp_path, settle_seconds=1), "listings")
    assert [(path.name, path.read_text()) for path in waiting] == [("b%xe4.csv", "rent\n900\n")]
