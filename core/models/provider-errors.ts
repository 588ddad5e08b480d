import type { Provider } from '../config/providers.ts';
import { ModelError, type ModelFailure, type ProviderSettings } from '../contracts/model.ts';

/**
 * Whether `provider` requires an API key and has none. `workspaceKey` is the workspace's secret `provider.keyName`,
 * encrypted or not.
 */
export function isApiKeyMissing(provider: Provider, workspaceKey: string | undefined): boolean {
  return provider.needsKey && !provider.apiKey && !workspaceKey;
}

export function assertApiKeyPresent(provider: Provider, workspaceKey: string | undefined): void {
  if (isApiKeyMissing(provider, workspaceKey))
    throw new ModelError('unauthorised', `Provider ${provider.name} has no key. Set ${provider.keyName}`);
}

interface Classification {
  failure: ModelFailure;
  advice: string;
}

interface ClassificationRule extends Classification {
  statuses?: readonly number[];
  /** Matched against the whole error body, because few servers return a usable error code. */
  bodyPattern?: RegExp;
}

const UNAVAILABLE: Classification = { failure: 'unavailable', advice: 'it is down or overloaded; try again later' };
const REJECTED: Classification = { failure: 'rejected', advice: "check the model's name and the provider's type" };

/** The first match wins. Unambiguous statuses precede rules that only match the body. */
const CLASSIFICATION_RULES: readonly ClassificationRule[] = [
  {
    statuses: [402],
    bodyPattern: /insufficient_quota|billing_error|credit balance is too low/i,
    failure: 'unauthorised',
    advice: "the key's account has no credit; add some or change api_key",
  },
  {
    statuses: [401, 403],
    bodyPattern:
      /invalid_api_key|authentication_error|permission_error|API_KEY_INVALID|valid API key|API key not valid/i,
    failure: 'unauthorised',
    advice: 'check api_key, and that it may use this model',
  },
  {
    statuses: [429],
    bodyPattern: /rate_limit/,
    failure: 'unavailable',
    advice: "the account's rate limit is reached; try again later or raise it",
  },
  {
    statuses: [413],
    bodyPattern:
      /context[ _](length|window|size|limit)|(prompt|input) is too long|request_too_large|exceeds the maximum number of tokens/i,
    failure: 'context-overflow',
    advice: 'the conversation is too long for this model; lower agent.history_messages or agent.max_output_tokens',
  },
  {
    bodyPattern:
      /(not|n't) support.{0,40}(image|vision|multimodal)|(image|vision).{0,40}(not|only) supported|support image input|not a multimodal|unknown variant .?image_url/i,
    failure: 'images-unsupported',
    advice: 'this model takes no images; choose one that does',
  },
  {
    bodyPattern:
      /(not|n't) support.{0,20}(tool|function)|(tool|function).{0,40}(not supported|unsupported)|support tool use|enable-auto-tool-choice|requires --jinja/i,
    failure: 'tools-unsupported',
    advice: 'this model takes no tools; choose one that does, or turn tool calling on in the server',
  },
  {
    bodyPattern: /stream_options/,
    failure: 'rejected',
    advice: 'it cannot report usage in a stream; set stream = false',
  },
  {
    bodyPattern: /max_(completion_)?tokens/,
    failure: 'rejected',
    advice: 'lower agent.max_output_tokens or, for an OpenAI model, set type = "openai"',
  },
  {
    statuses: [404],
    bodyPattern: /model_not_found/,
    failure: 'rejected',
    advice: "check the model's name and api_url",
  },
  {
    statuses: [301, 302, 303, 307, 308],
    failure: 'rejected',
    advice: 'it redirects; set api_url to the final address',
  },
  { bodyPattern: /invalid_request_error/, ...REJECTED },
];

/** Creates a `ModelError` whose message starts with the provider's name, which identifies its config table. */
export function createProviderError(
  settings: Pick<ProviderSettings, 'name' | 'apiKey'>,
  failure: ModelFailure,
  description: string,
  detail?: ConstructorParameters<typeof ModelError>[2],
): ModelError {
  return new ModelError(failure, `provider "${settings.name}" ${description}`, detail);
}

/** Classifies an error response, or an error inside a successful one. */
export function classifyErrorResponse(
  settings: Pick<ProviderSettings, 'name' | 'apiKey'>,
  status: number,
  body: string,
  retryAfterMs?: number,
): ModelError {
  const accepted = status < 300;
  // Gateways that have already sent 200 put the real status in the body.
  const effectiveStatus = accepted ? Number(/"code":\s*"?([45]\d\d)\b/.exec(body)?.[1] ?? 500) : status;
  const isTransient = effectiveStatus >= 500 || effectiveStatus === 408 || effectiveStatus === 409;
  const rule = CLASSIFICATION_RULES.find(
    ({ statuses, bodyPattern }) => statuses?.includes(effectiveStatus) || bodyPattern?.test(body),
  );
  const fallback = isTransient ? UNAVAILABLE : REJECTED;
  const { failure, advice } = !rule || (rule.failure === 'rejected' && isTransient && !accepted) ? fallback : rule;
  const code = extractErrorCode(body, settings.apiKey);
  const description = `${accepted ? 'reported an error in its answer' : `answered ${status}`}${code ? ` (${code})` : ''}`;
  return createProviderError(settings, failure, `${description}: ${advice}`, { accepted, retryAfterMs });
}

/** Accepts only a short snake_case or UPPER_CASE identifier, so that the result cannot contain a key or a prompt. */
function extractErrorCode(body: string, apiKey: string | undefined): string | undefined {
  const codes = body.matchAll(/"(code|type|status)":\s*"([a-z]+(?:_[a-z]+){1,4}|[A-Z]+(?:_[A-Z]+){1,4})"/g);
  const safeCodes = [...codes].filter(([, , code = '']) => code.length <= 48 && !(apiKey && code.includes(apiKey)));
  return (safeCodes.find(([, field]) => field === 'code') ?? safeCodes[0])?.[2];
}

/** Reads `Retry-After` (seconds or a date), or the finer `Retry-After-Ms`. */
export function parseRetryAfterMs(
  headers: Record<string, string | string[] | undefined>,
  now: number,
): number | undefined {
  const retryAfter = String(headers['retry-after']);
  const candidates = [Number(headers['retry-after-ms']), Number(retryAfter) * 1000, Date.parse(retryAfter) - now];
  const delayMs = candidates.find(Number.isFinite);
  return delayMs === undefined ? undefined : Math.max(0, Math.ceil(delayMs));
}
