import type {
  StoredAiSdkSignature,
  StoredAnthropicSignature,
  StoredFormats,
  StoredOpenAiSignature,
} from '../../store/formats/schemas.ts';
import { type AllFields, checkStoredVersion } from '../../store/formats/versions.ts';
import type { AiSdkSignature } from './ai-sdk.ts';
import type { AnthropicSignature } from './anthropic-reader.ts';
import type { OpenAiSignature } from './openai-reader.ts';
import { parseJsonObject } from './protocol.ts';

/** Undefined unless `json` is an object. After a fallback it may be another protocol's, so callers check its issuer. */
function parseSignature<Kind extends keyof StoredFormats>(
  kind: Kind,
  json: string | undefined,
): StoredFormats[Kind] | undefined {
  const value = json ? parseJsonObject(json) : undefined;
  return value && checkStoredVersion(kind, value);
}

export function encodeAnthropicSignature(signature: AnthropicSignature): string {
  return JSON.stringify({
    context: signature.context,
    content: signature.content,
  } satisfies AllFields<StoredAnthropicSignature>);
}

export function decodeAnthropicSignature(json: string | undefined): AnthropicSignature | undefined {
  const stored = parseSignature('Anthropic signature', json);
  return (
    stored &&
    ({
      context: stored.context,
      content: stored.content as AnthropicSignature['content'],
    } satisfies AllFields<AnthropicSignature>)
  );
}

export function encodeOpenAiSignature(signature: OpenAiSignature): string {
  return JSON.stringify({
    issuer: signature.issuer,
    extraContent: signature.extraContent,
    reasoning: signature.reasoning,
  } satisfies AllFields<StoredOpenAiSignature>);
}

export function decodeOpenAiSignature(json: string | undefined): OpenAiSignature | undefined {
  const stored = parseSignature('OpenAI signature', json);
  return (
    stored &&
    ({
      issuer: stored.issuer,
      extraContent: stored.extraContent,
      reasoning: stored.reasoning,
    } satisfies AllFields<OpenAiSignature>)
  );
}

export function encodeAiSdkSignature(signature: AiSdkSignature): string {
  return JSON.stringify({
    issuer: signature.issuer,
    providerOptions: signature.providerOptions,
    reasoning: signature.reasoning,
  } satisfies AllFields<StoredAiSdkSignature>);
}

export function decodeAiSdkSignature(json: string | undefined): AiSdkSignature | undefined {
  const stored = parseSignature('AI SDK signature', json);
  return (
    stored &&
    ({
      issuer: stored.issuer,
      providerOptions: stored.providerOptions,
      reasoning: stored.reasoning,
    } satisfies AllFields<AiSdkSignature>)
  );
}
