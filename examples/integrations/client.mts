// pip install './evolved[serve]', set MSTAR_SERVE_TOKEN, and start:
// python -m evolved_memory serve --store memory.db
// Then run this with Node 22.18 or newer (node client.mts), or compile it with tsc for an older one.
const address = process.env.MEMORY_URL ?? "http://127.0.0.1:8100";

type Recall = { id: string; text: string; prompt: string; sources: string[]; degraded: string };

async function post<Reply>(route: string, body: object): Promise<Reply> {
  const response = await fetch(`${address}/v1/${route}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.MSTAR_SERVE_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

await post("episodes", { scope: "acme", text: "We moved the warehouse to Leeds.", time: new Date() });
const recall = await post<Recall>("recall", { scope: "acme", question: "Where is the warehouse?", timeout: 5 });
console.log(recall.prompt); // give it to your agent as a system message
await post("feedback", { recall: recall.id, helpful: true });
