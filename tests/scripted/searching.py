"""A program whose evidence depends on its constants, for the tests of rehearsals and tools."""

from tests.scripted.models import LEAN

# It shows WIDTH notes, from SKIP after the one that the question names. So only SKIP = 0 finds the evidence.
SEEKER = LEAN.replace("KEEP = 3", "VERBATIM_QUERY = True\nSKIP = 0\nWIDTH = 1").replace(
    '        return "\\n".join(self.notes[-KEEP:])',
    '        named = sum(i for i, note in enumerate(self.notes) if note.split()[1] + "?" in query.text)\n'
    '        return "\\n".join((self.notes * 2)[named + SKIP :][:WIDTH])',
)
BLIND = SEEKER.replace("SKIP = 0", "SKIP = 1")

# It shows the one note that ranks first. The signal `named` finds the evidence, but has no weight yet.
RANKER = LEAN.replace("KEEP = 3", 'VERBATIM_QUERY = True\nWEIGHTS = {"late": 1.0, "named": 0.0}').replace(
    '        return "\\n".join(self.notes[-KEEP:])',
    '        found = [(n, {"late": i, "named": n.split()[1] + "?" in query.text}) for i, n in enumerate(self.notes)]\n'
    "        scores = self.toolkit.rank(found, WEIGHTS)\n"
    '        return self.notes[scores.index(max(scores))] if scores else ""',
)
