import subprocess
import sys

from tests.installation import ROOT


def test_they_are_imported_without_setting_django_up():
    command = [sys.executable, "-c", "from mstar_site.plugin import *"]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr == ""
