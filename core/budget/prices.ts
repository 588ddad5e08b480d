import { calcPrice, type PriceCalculationResult, type PriceOptions } from '@pydantic/genai-prices';
import { LRUCache } from 'lru-cache';
import type { Config } from '../config/config.ts';
import { ECHO_PROVIDER } from '../config/providers.ts';
import type { Usage } from '../contracts/model.ts';

/** Costs are integer nanodollars, so that sums are exact. */
export const NANODOLLARS_PER_USD = 1e9;
const MAX_CACHED_MODEL_COUNT = 1000;

/** The catalogue's provider id for each preset. A compatible server is matched by URL, or else by model name. */
const CATALOGUE_PROVIDER_IDS = new Map(
  Object.entries({ openai: 'openai', anthropic: 'anthropic', gemini: 'google', openrouter: 'openrouter' }),
);

export interface ModelReference {
  provider: string;
  model: string;
}

type PriceFunction = (usage: Usage, timestamp: number) => number;

function findConfiguredPrice(config: Config, { provider, model }: ModelReference): PriceFunction | undefined {
  const key = [`${provider}/${model}`, model].find((name) => Object.hasOwn(config.prices, name));
  const price = key === undefined ? undefined : config.prices[key];
  if (!price) return undefined;
  const { input = 0, output = 0, cache_read = input, cache_write = input, audio_minute = 0 } = price;
  return ({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, audioSeconds = 0 }) =>
    (audioSeconds / 60) * audio_minute +
    ((inputTokens - cacheReadTokens - cacheWriteTokens) * input +
      cacheReadTokens * cache_read +
      cacheWriteTokens * cache_write +
      outputTokens * output) /
      1e6;
}

function findCataloguePrice(config: Config, { provider, model }: ModelReference): PriceFunction | undefined {
  const { type = 'compatible', apiUrl } = config.providers.get(provider) ?? {};
  if (type === ECHO_PROVIDER) return () => 0;
  // A local model may have a hosted model's name, but that price does not apply.
  if (type === 'ollama') return undefined;
  const providerId = CATALOGUE_PROVIDER_IDS.get(type);
  const findModel = (options: PriceOptions): PriceCalculationResult => calcPrice({}, model, options);
  const match = providerId ? findModel({ providerId }) : (findModel({ providerApiUrl: apiUrl }) ?? findModel({}));
  if (!match) return undefined;
  // Narrowing the provider to the matched model lets later calls skip the search.
  const narrowedProvider = { ...match.provider, models: [{ ...match.model, match: { equals: match.model.id } }] };
  return (usage, timestamp) => {
    const counts = {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_tokens: usage.cacheReadTokens,
      cache_write_tokens: usage.cacheWriteTokens,
      ...(usage.audioSeconds && {
        input_audio_tokens: usage.inputTokens,
        audio_seconds: usage.audioSeconds,
        input_audio_seconds: usage.audioSeconds,
      }),
    };
    return (
      calcPrice(counts, match.model.id, { provider: narrowedProvider, timestamp: new Date(timestamp) })?.total_price ??
      0
    );
  };
}

/** By configuration, so that a reload discards it, then by `provider/model`. `false` records a missing price. */
const priceFunctionCaches = new WeakMap<Config, LRUCache<string, PriceFunction | false, ModelReference>>();

function findPriceFunction(config: Config, reference: ModelReference): PriceFunction | undefined {
  const cache = priceFunctionCaches.getOrInsertComputed(
    config,
    () =>
      new LRUCache({
        max: MAX_CACHED_MODEL_COUNT,
        memoMethod: (_key, _staleValue, { context }) =>
          findConfiguredPrice(config, context) ?? findCataloguePrice(config, context) ?? false,
      }),
  );
  return cache.memo(`${reference.provider}/${reference.model}`, { context: reference }) || undefined;
}

/** A call's cost in nanodollars. Null, never zero, if the model has no known price. */
export function calculateCost(
  config: Config,
  reference: ModelReference,
  usage: Usage,
  timestamp: number,
): number | null {
  // Some servers exclude cached tokens from `inputTokens`.
  const inputTokens = Math.max(usage.inputTokens, usage.cacheReadTokens + usage.cacheWriteTokens);
  const dollars = findPriceFunction(config, reference)?.({ ...usage, inputTokens }, timestamp);
  return dollars === undefined ? null : Math.round(dollars * NANODOLLARS_PER_USD);
}
