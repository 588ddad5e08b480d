import type {
  StoredLastRefusal,
  StoredProfileLayer,
  StoredRequestOrigin,
  StoredSignInOrigin,
} from '../../store/formats/schemas.ts';
import { type AllFields, parseStored } from '../../store/formats/versions.ts';
import { fromStoredPerson, toStoredPerson } from '../contracts/codecs.ts';
import type { ProfileLayer } from './profile.ts';
import type { LastRefusal } from './refusal-log.ts';
import type { RequestOrigin } from './resolver.ts';

export function toStoredRequestOrigin(origin: RequestOrigin): AllFields<StoredRequestOrigin> {
  return {
    tenant: origin.tenant,
    account: origin.account,
    channel: origin.channel,
    userId: origin.userId,
    requestId: origin.requestId,
    audience:
      origin.audience.kind === 'group'
        ? { kind: 'group', place: origin.audience.place, trusted: origin.audience.trusted }
        : { kind: 'direct' },
    bindingEpoch: origin.bindingEpoch,
    sessionId: origin.sessionId,
    barrier: origin.denialReason,
    confined: origin.workspaceRestricted,
    outsider: origin.outsider,
    language: origin.language,
    sender: origin.sender && toStoredPerson(origin.sender),
    model: origin.model,
  };
}

export function fromStoredRequestOrigin(stored: StoredRequestOrigin): AllFields<RequestOrigin> {
  return {
    tenant: stored.tenant,
    account: stored.account,
    channel: stored.channel,
    userId: stored.userId,
    requestId: stored.requestId,
    audience:
      stored.audience.kind === 'group'
        ? { kind: 'group', place: stored.audience.place, trusted: stored.audience.trusted }
        : { kind: 'direct' },
    bindingEpoch: stored.bindingEpoch,
    sessionId: stored.sessionId,
    denialReason: stored.barrier,
    workspaceRestricted: stored.confined,
    outsider: stored.outsider,
    language: stored.language,
    sender: stored.sender && fromStoredPerson(stored.sender),
    model: stored.model,
  };
}

/** Equal arguments give equal text, so callers compare the result with the stored text to skip a write. */
export function encodeProfileLayer(layer: ProfileLayer, handle?: string): string {
  return JSON.stringify({
    handle,
    display_name: layer.display_name,
    language: layer.language,
    timezone: layer.timezone,
    preferences: layer.preferences,
    metadata: layer.metadata,
  } satisfies AllFields<StoredProfileLayer>);
}

export function decodeProfileLayer(json: string | undefined): ProfileLayer {
  if (!json || json === '{}') return {};
  const stored = parseStored('profile layer', json);
  return {
    display_name: stored.display_name,
    language: stored.language,
    timezone: stored.timezone,
    preferences: stored.preferences,
    metadata: stored.metadata,
  } satisfies AllFields<ProfileLayer>;
}

export function encodeLastRefusal(refusal: LastRefusal): string {
  return JSON.stringify({
    at: refusal.at,
    action: refusal.action,
    code: refusal.code,
    phrase: { en: refusal.phrase.en, ko: refusal.phrase.ko, zh: refusal.phrase.zh },
  } satisfies AllFields<StoredLastRefusal>);
}

export function decodeLastRefusal(json: string): LastRefusal {
  const stored = parseStored('last refusal', json);
  return {
    at: stored.at,
    action: stored.action,
    code: stored.code,
    phrase: { en: stored.phrase.en, ko: stored.phrase.ko, zh: stored.phrase.zh },
  } satisfies AllFields<LastRefusal>;
}

/** What a console sign-in keeps of the message that requested it. Empty for the operator. */
type SignInOrigin = Pick<RequestOrigin, 'outsider'>;

export function encodeSignInOrigin(origin: SignInOrigin): string {
  return JSON.stringify({ outsider: origin.outsider } satisfies AllFields<StoredSignInOrigin>);
}

export function decodeSignInOrigin(json: string): SignInOrigin {
  const stored = parseStored('sign-in origin', json);
  return { outsider: stored.outsider } satisfies AllFields<SignInOrigin>;
}
