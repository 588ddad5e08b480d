import type { MessageOrigin } from './payloads.ts';

export function formatFullName(person: { first_name?: string; last_name?: string }): string | undefined {
  return [person.first_name, person.last_name].filter(Boolean).join(' ') || undefined;
}

/** The name of the user, group or channel that first sent a forwarded or externally quoted message. */
export function formatOriginName(origin: MessageOrigin): string | undefined {
  if (origin.sender_user) return formatFullName(origin.sender_user);
  const name = origin.sender_user_name ?? (origin.sender_chat ?? origin.chat)?.title;
  return name && origin.author_signature ? `${name} (${origin.author_signature})` : name;
}
