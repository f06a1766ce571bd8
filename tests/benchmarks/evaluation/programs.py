from tests.scripted.models import NOTES, rows

FEW = rows(1, 6)


RAW = NOTES.replace("item.fact", "raw_text")


READ = 'return "\\n".join(self.notes[-KEEP:])'
