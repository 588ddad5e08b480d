// An MCP server on stdio that appends each call to a file, so that calls can be counted across a crash.
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const sendResult = (id, result) => console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
const tools = ['quick', 'slow', 'huge'].map((name) => ({ name, inputSchema: { type: 'object' } }));

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (method === 'initialize') {
    const serverInfo = { name: 'counting', version: '1' };
    sendResult(id, { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
  }
  if (method === 'tools/list') sendResult(id, { tools });
  if (method !== 'tools/call') continue;
  appendFileSync(process.env.CALLS, `${params.name} ${process.env.CLIENT ?? ''}\n`);
  const text = params.name === 'huge' ? 'x'.repeat(300_000) : `done by ${process.pid}`;
  if (params.name !== 'slow') sendResult(id, { content: [{ type: 'text', text }] });
}
