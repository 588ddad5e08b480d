import type { Tool, ToolScope } from '../../../../core/contracts/tool.ts';

/** Runs a tool that reaches outside Foyer. Every id in its scope holds `PRIVATE-ID`, which must never be sent. */
export function runTool(tool: Tool, raw: unknown, signal = new AbortController().signal) {
  const args = tool.parse(raw);
  if (!args.ok) throw new Error(args.problems.join('; '));
  const context = Object.fromEntries(
    ['tenant', 'workspaceId', 'userId', 'sessionId', 'requestId'].map((key) => [key, `PRIVATE-ID-${key}`]),
  );
  return tool.run(args.value, { context, signal, now: 0 } as unknown as ToolScope);
}
