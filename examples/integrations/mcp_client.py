# pip install './evolved[serve]'
# An assistant's MCP settings take the same command and arguments.
import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

arguments = ["-m", "evolved_memory", "serve", "--store", "memory.db", "--stdio", "--scope", "acme"]
server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))


async def main() -> None:
    async with Client(server) as client:
        await client.call_tool("remember", {"text": "We moved the warehouse to Leeds."})
        found = await client.call_tool("recall", {"question": "Where is the warehouse?"})
        print(found.structured_content["prompt"])


asyncio.run(main())
