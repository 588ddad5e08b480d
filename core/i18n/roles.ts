import type { LocalizedText } from './localized-text.ts';

export const ROLE_NAMES = {
  owner: { en: 'Owner', ko: '소유자(owner)', zh: '所有者(owner)' },
  admin: { en: 'Admin', ko: '관리자(admin)', zh: '管理员(admin)' },
  member: { en: 'Member', ko: '멤버(member)', zh: '成员(member)' },
  guest: { en: 'Guest', ko: '게스트(guest)', zh: '访客(guest)' },
} as const satisfies Record<string, LocalizedText>;

/** A role that has a translation. Passing a `Role` that lacks one is a type error. */
export type RoleKey = keyof typeof ROLE_NAMES;
