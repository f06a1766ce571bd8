# pip install './evolved[agents]'
import asyncio
import os

from agents import Agent
from evolved_memory import Memory
from evolved_memory.agents import AgentMemory

agent = Agent(name="Support", instructions="Help the customer.", model=os.environ["MSTAR_AGENT_MODEL"])


async def main() -> None:
    with Memory("memory.db") as memory:
        acme = AgentMemory(memory, scope="acme", timeout=5)
        await acme.run(agent, "We moved the warehouse to Leeds.")
        print((await acme.run(agent, "Where is the warehouse?")).final_output)


asyncio.run(main())
