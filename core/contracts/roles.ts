import { createEnumSchema } from '../common/schemas.ts';

/** From least to most trusted. */
export const ROLES = ['guest', 'member', 'admin', 'owner'] as const;
export type Role = (typeof ROLES)[number];
export const roleSchema = createEnumSchema(ROLES);

/** The policy for an unknown sender: the role to grant, or `invite` to require an invite. */
export const firstContactSchema = createEnumSchema(['member', 'guest', 'invite']);
export type FirstContact = 'member' | 'guest' | 'invite';

/** The minimum role for each permission. */
export const PERMISSIONS = {
  chat: 'guest',
  store_memories: 'member',
  reset_group: 'member',
  configure_tools: 'admin',
  manage_users: 'admin',
  read_audit: 'admin',
  manage_workspace: 'owner',
} as const satisfies Record<string, Role>;
export type Permission = keyof typeof PERMISSIONS;

export function hasMinRole(role: Role | null | undefined, requiredRole: Role): boolean {
  return role != null && ROLES.indexOf(role) >= ROLES.indexOf(requiredRole);
}

/** The less trusted of `role` and `limit`; `role` if there is no limit. */
export function minRole(role: Role, limit: Role | null | undefined): Role {
  return limit && hasMinRole(role, limit) ? limit : role;
}
