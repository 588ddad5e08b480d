import { z } from 'zod';
import type { Chat } from '../../core/contracts/inbound.ts';

/** OpenIDs and QQ numbers share the `qq:` prefix, so their two schemas must be disjoint. */
const QQ_NUMBER_PATTERN = /^\d{1,19}$/;

export const openIdSchema = z
  .string()
  .regex(/^[\w-]{1,128}$/)
  .refine((id) => !QQ_NUMBER_PATTERN.test(id));

/** The number of a user or a group. Some OneBot servers send it as a string. */
export const qqNumberSchema = z
  .union([z.int().transform(String), z.string()])
  .refine((id) => QQ_NUMBER_PATTERN.test(id) && Number.isSafeInteger(Number(id)) && !id.startsWith('0'));

export const toFoyerId = (id: string): string => `qq:${id}`;

/** Chat ids have a type prefix, since a group and a user can have the same number. */
export const createDirectChat = (userId: string): Chat => ({ id: `user:${userId}`, direct: true, places: [] });
export const createGroupChat = (groupId: string): Chat => ({
  id: `group:${groupId}`,
  direct: false,
  places: [`qq:${groupId}`],
});
