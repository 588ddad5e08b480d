import { z } from 'zod';
import { systemClock } from '../../../core/common/clock.ts';
import { FoyerError } from '../../../core/common/errors.ts';
import type { ProxySettings } from '../../../core/common/proxy.ts';
import { COMPATIBLE_DIALECT } from '../../../core/config/presets.ts';
import type { Provider } from '../../../core/config/providers.ts';
import type { ModelChoice } from '../../../core/config/settings.ts';
import { ModelError } from '../../../core/contracts/model.ts';
import { createAnthropicProtocol } from '../../../core/models/anthropic.ts';
import { ModelConnectionPool } from '../../../core/models/connection-pool.ts';
import { createOpenAiProtocol } from '../../../core/models/openai.ts';
import { type Check, reportOk } from '../check.ts';
import { fetchJson } from '../fetch-json.ts';

/** The lowest output limit that every provider accepts. */
const TRIAL_OUTPUT_TOKENS = 16;

const entrySchema = z.object({ id: z.string() });
const listSchema = z.object({ data: z.array(entrySchema) });

interface RequestOptions {
  signal: AbortSignal;
  proxy: ProxySettings | undefined;
}

/** Fetches `route`, a sibling of the provider's chat endpoint. Resolves to undefined on any failure. */
async function fetchProviderRoute(
  provider: Provider,
  route: string,
  { signal, proxy }: RequestOptions,
): Promise<unknown> {
  const { headers, buildPath } =
    provider.type === 'anthropic'
      ? createAnthropicProtocol(provider)
      : createOpenAiProtocol(provider, COMPATIBLE_DIALECT);
  const url = new URL(provider.apiUrl);
  url.pathname = buildPath(url.pathname.replace(/\/$/, '')).replace(/(messages|chat\/completions)$/, () => route);
  const response = await fetchJson(url, { headers, signal }, proxy);
  return response?.ok ? response.body : undefined;
}

/** Whether free requests prove both that the key is valid and that the model exists. */
async function verifyWithoutTokens({ provider, model }: ModelChoice, options: RequestOptions): Promise<boolean> {
  // Anthropic's list leaves out aliases.
  if (provider.type === 'anthropic') {
    return entrySchema.safeParse(await fetchProviderRoute(provider, `models/${encodeURIComponent(model)}`, options))
      .success;
  }
  const listedModels = listSchema.safeParse(await fetchProviderRoute(provider, 'models', options)).data?.data ?? [];
  // Gemini puts `models/` before a name, and Ollama a tag after it.
  if (!listedModels.some(({ id }) => [model, `models/${model}`, `${model}:latest`].includes(id))) return false;
  // A public model list does not verify the key.
  if (provider.type === 'openrouter') return (await fetchProviderRoute(provider, 'key', options)) !== undefined;
  if (provider.type !== 'compatible') return true;
  return (
    !provider.apiKey || (await fetchProviderRoute({ ...provider, apiKey: undefined }, 'models', options)) === undefined
  );
}

/** Makes a minimal model call. A wrong key or model name costs nothing, and throws the same error as in a turn. */
async function sendTrialRequest({ provider, model }: ModelChoice, { signal, proxy }: RequestOptions): Promise<void> {
  const connections = new ModelConnectionPool(systemClock, proxy);
  const messages = [{ role: 'user', content: 'Hi' }] as const;
  const request = { model, system: 'Say OK.', messages, tools: [], maxOutputTokens: TRIAL_OUTPUT_TOKENS };
  try {
    await connections.createModel(provider)(request, { signal });
  } finally {
    await connections.close();
  }
}

/** `keyOwner` is the workspace whose own key the provider holds. */
export function createModelCheck(choice: ModelChoice, proxy: ProxySettings | undefined, keyOwner?: string): Check {
  const { provider, model } = choice;
  return {
    name: `model ${provider.name}/${model}${keyOwner ? ` (key of ${keyOwner})` : ''}`,
    fix: 'Check api_url and the network',
    async *run(signal) {
      const keyStatus = provider.apiKey ? 'The key is accepted' : 'No key is needed';
      if (await verifyWithoutTokens(choice, { signal, proxy }))
        return yield reportOk(`${keyStatus}, and the model exists`);
      await sendTrialRequest(choice, { signal, proxy }).catch((error: unknown) => {
        if (!(keyOwner && error instanceof ModelError && error.failure === 'unauthorised')) throw error;
        const fix = `To replace it, run: foyer secret set ${keyOwner} ${provider.keyName}`;
        throw new FoyerError(error.code, `${error.message}. ${fix}`);
      });
      yield reportOk(`${keyStatus}, and the model answered a call of a few tokens`);
    },
  };
}
