# pip install ./evolved
from evolved_memory import Memory

with Memory("memory.db") as memory:
    memory.write("We moved the warehouse to Leeds.", scope="acme")
    recall = memory.recall("Where is the warehouse?", scope="acme", timeout=5)
    print(recall.prompt)  # give it to your agent as a system message
