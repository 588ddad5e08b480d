import { onTestFinished } from 'vitest';
import type { CallOptions, ModelRequest, ProviderSettings } from '../../../core/contracts/model.ts';
import { ModelConnectionPool } from '../../../core/models/connection-pool.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { ModelServer } from '../../../testing/model/server.ts';

export const CLOCK_TOOL = { name: 'clock', description: 'Tells the time', parameters: { type: 'object' } };

/** A model of the given type that calls a fresh loopback server, unless `apiUrl` names another. */
export async function startProviderFixture(overrides: Partial<ProviderSettings> = {}) {
  const server = await ModelServer.start();
  const clock = new ManualClock(Date.UTC(2027, 0, 1));
  const connections = new ModelConnectionPool(clock);
  onTestFinished(async () => {
    await connections.close();
    await server.close();
  });
  const settings = {
    name: 'main',
    type: 'openai',
    apiUrl: server.url,
    apiKey: 'CANARY_llm',
    stream: true,
    timeoutMs: 60_000,
    ...overrides,
  };
  const partialTexts: string[] = [];
  const call = (
    request: Partial<ModelRequest> = {},
    options: Partial<CallOptions> = {},
    changes: Partial<ProviderSettings> = {},
  ) =>
    connections.createModel({ ...settings, ...changes })(
      {
        model: 'm',
        system: 'Be brief.',
        messages: [{ role: 'user', content: 'hi' }],
        tools: [],
        maxOutputTokens: 99,
        ...request,
      },
      {
        signal: new AbortController().signal,
        onText: (getPartialText) => partialTexts.push(getPartialText()),
        ...options,
      },
    );
  return { server, clock, connections, call, partialTexts };
}
