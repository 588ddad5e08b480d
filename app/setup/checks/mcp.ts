import { describeError } from '../../../core/common/errors.ts';
import type { McpEndpoint } from '../../../core/tools/mcp/endpoint.ts';
import { type Check, reportFailure, reportOk } from '../check.ts';

const MAX_CAUSE_LENGTH = 300;

export function createMcpCheck(name: string, endpoint: McpEndpoint): Check {
  const fix = `Check its ${endpoint.server.command ? 'command' : 'url'} and its secrets`;
  return {
    name,
    fix: `${fix}. If it is downloaded at its first start, raise --timeout`,
    async *run(signal) {
      const { Connection } = await import('../../../core/tools/mcp/connection.ts');
      signal.throwIfAborted();
      const connection = new Connection(endpoint);
      signal.addEventListener('abort', () => void connection.close());
      try {
        await connection.open();
        yield reportOk(`It answers. Tools: ${(await connection.listTools()).length}`);
      } catch (error) {
        const cause = endpoint.redactor.redact(`${describeError(error)} ${connection.stderr}`);
        yield reportFailure(
          `The server did not list its tools (${cause.replace(/\s+/g, ' ').trim().slice(0, MAX_CAUSE_LENGTH)}). ${fix}`,
        );
      }
    },
  };
}
