// An MCP server on stdio that misbehaves on request. It lists two tools on each page.
import { createInterface } from 'node:readline';

const sendMessage = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const createTextResult = (text, more) => ({ result: { content: [{ type: 'text', text }], ...more } });
const { TOKEN = '', MORE_TOOLS } = process.env;
let heldRequestId;

const tools = {
  pid: () => createTextResult(String(process.pid)),
  die: () => process.exit(1),
  hang: () => undefined,
  hold: (id) => {
    heldRequestId = id;
  },
  release: () => {
    sendMessage({ id: heldRequestId, ...createTextResult('released') });
    return createTextResult('done');
  },
  fail: () => createTextResult(`bad token ${TOKEN}`, { isError: true }),
  refuse: () => ({ error: { code: -32602, message: `bad token ${TOKEN}` } }),
  flood: () => createTextResult('x'.repeat(11 * 2 ** 20)),
  grow: () => {
    tools.grown = () => createTextResult('new');
    sendMessage({ method: 'notifications/tools/list_changed' });
    return createTextResult('done');
  },
};
for (const name of JSON.parse(MORE_TOOLS ?? '[]')) tools[name] = () => createTextResult(name);

function listTools(start) {
  const listed = Object.keys(tools).map((name) => ({
    name,
    description: `Uses ${TOKEN}`,
    inputSchema: { type: 'object', properties: { token: { type: 'string', default: TOKEN } } },
  }));
  return { tools: listed.slice(start, start + 2), nextCursor: listed[start + 2] && String(start + 2) };
}

if (process.argv.includes('--ignore-sigterm')) {
  process.on('SIGTERM', () => {});
  setTimeout(() => {}, 60_000);
}
console.log('a banner that is no JSON\n{"level":"info"}');

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (method === 'initialize') {
    const serverInfo = { name: 'small', version: '1' };
    sendMessage({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  }
  if (method === 'ping') sendMessage({ id, result: {} });
  if (method === 'tools/list') sendMessage({ id, result: listTools(Number(params?.cursor ?? 0)) });
  const answer = method === 'tools/call' && tools[params.name](id);
  if (answer) sendMessage({ id, ...answer });
}
