import { FoyerError } from '../common/errors.ts';
import { type ContextBrand, isIdentityContext } from './identity-context-factory.ts';
import type { Role } from './roles.ts';

/** Who can read the conversation. */
export type Audience =
  | { readonly kind: 'direct' }
  | {
      readonly kind: 'group';
      /** The group's scope id, such as `telegram:-1005550001`. */
      readonly place: string;
      /** The group is bound to the workspace, so the workspace's documents may be used in it. */
      readonly trusted: boolean;
    };

export interface IdentityFields {
  readonly userId: string;
  readonly displayName: string;
  readonly workspaceId: string;
  /** The workspace's opaque tag, which a later workspace of the same id does not share. */
  readonly tenant: string;
  readonly sessionId: string;
  readonly role: Role;
  /** Whether the user may read Member-only documents. It depends on the role and on the membership's source. */
  readonly readsMemberDocuments: boolean;
  readonly channel: string;
  readonly language: string;
  readonly timezone: string;
  /** `timezone` is the workspace's default, because neither the user nor their platform named one. */
  readonly isTimezoneAssumed: boolean;
  readonly audience: Audience;
  readonly requestId: string;
  /** Key-value pairs that the operator set for the user. */
  readonly metadata: Readonly<Record<string, string>>;
  /** Key-value pairs that the user set. They never override another field. */
  readonly preferences: Readonly<Record<string, string>>;
}

/** One user's identity and role in one workspace, for one turn. It is frozen, and a copy or literal is rejected. */
export type IdentityContext = IdentityFields & ContextBrand;

export function assertContext(context: unknown): asserts context is IdentityContext {
  if (!isIdentityContext(context)) {
    throw new FoyerError('no_context', 'Expected the identity context that Foyer passed in, not a copy or a literal');
  }
}

export interface TemplateValues {
  user_id: string;
  display_name: string;
  workspace_id: string;
  session_id: string;
  role: Role;
  channel: string;
  language: string;
  timezone: string;
  audience: Audience['kind'];
  request_id: string;
  metadata: IdentityFields['metadata'];
  preferences: IdentityFields['preferences'];
}

/** The context's fields, under the names that JSON responses and prompt templates use. */
export function toTemplateValues(context: IdentityContext): TemplateValues {
  return {
    user_id: context.userId,
    display_name: context.displayName,
    workspace_id: context.workspaceId,
    session_id: context.sessionId,
    role: context.role,
    channel: context.channel,
    language: context.language,
    timezone: context.timezone,
    audience: context.audience.kind,
    request_id: context.requestId,
    metadata: context.metadata,
    preferences: context.preferences,
  };
}
