from tests.scripted.models import rows

SMALL = rows(2, 9)
