// Compiled by types.test.ts against the built package, and never run.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { type Command, createFoyer, defineTool, type IdentityContext, type Role, type ToolScope, z } from 'foyer';

declare const scope: ToolScope;
declare const fields: Pick<IdentityContext, keyof IdentityContext>;
declare function needsContext(context: IdentityContext): void;
const { context } = scope;

needsContext(context);
// @ts-expect-error: a context cannot be forged, even with every field
needsContext(fields);
// @ts-expect-error: nor copied
needsContext({ ...context });
// @ts-expect-error: nor copied into another workspace
needsContext({ ...context, workspaceId: 'rival' });
// @ts-expect-error: nor changed
context.role = 'owner';
// @ts-expect-error: nor changed within
context.metadata.plan = 'gold';

const tool = defineTool({
  name: 'order',
  description: 'An order',
  input: z.object({ number: z.number(), note: z.string().default('') }),
  run(args) {
    // @ts-expect-error: arguments have the schema's types
    args.number.toUpperCase();
    // @ts-expect-error: and no other fields
    args.workspace;
    return `${args.number.toFixed()} ${args.note.trim()}`;
  },
});
const { context: _, ...withoutContext } = scope;
await tool.run({ number: 1, note: '' }, scope);
// @ts-expect-error: the context cannot be left out
await tool.run({ number: 1, note: '' }, withoutContext);
// @ts-expect-error: nor the scope
await tool.run({ number: 1, note: '' });
// @ts-expect-error: a handle takes no user
await scope.memories.search('address', 'telegram:501');

const command: Command = { name: 'ping', description: 'Ping', permission: 'chat', run: () => 'pong' };
const { permission: _permission, ...unguarded } = command;
// @ts-expect-error: a command needs a permission
await createFoyer({ commands: [unguarded] });
// @ts-expect-error: that exists
await createFoyer({ commands: [{ ...command, permission: 'root' }] });

const provider = createOpenAICompatible({ name: 'local', baseURL: 'http://127.0.0.1:1/v1' });
const foyer = await createFoyer({ tools: [tool], commands: [command], model: [provider('a'), provider('b')] });
// @ts-expect-error: a model's name is not a model
await createFoyer({ model: 'gpt-4o' });
// @ts-expect-error: nor is an embedding model
await createFoyer({ model: provider.embeddingModel('e') });
// @ts-expect-error: a handler answers with text
await createFoyer({ handler: () => 42 });

const [first] = await foyer.manage('workspace.list');
first?.workspace_id.trim();
(await foyer.manage('identity.assign', { workspace: 'acme', user: 'cli:a', role: 'admin' })).role satisfies Role;
// @ts-expect-error: results are typed by the operation's name
first?.code;
// @ts-expect-error: so is the input
await foyer.manage('workspace.create', { workspace: 'acme' });
// @ts-expect-error: which cannot be left out where it has required keys
await foyer.manage('workspace.create');
// @ts-expect-error: and the name must exist
await foyer.manage('workspace.make', {});
