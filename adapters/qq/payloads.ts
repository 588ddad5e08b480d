import { z } from 'zod';

/** Frame opcodes. `acknowledge` and `validate` are used by the webhook only. */
export const Opcode = {
  dispatch: 0,
  heartbeat: 1,
  identify: 2,
  resume: 6,
  reconnect: 7,
  invalidSession: 9,
  hello: 10,
  heartbeatAck: 11,
  acknowledge: 12,
  validate: 13,
} as const;

/** The frame of both transports: `s` is the event's sequence number, `t` its type and `d` its data. */
export const frameSchema = z.object({
  op: z.int(),
  s: z.int().nullish(),
  t: z.string().nullish(),
  d: z.unknown().optional(),
});

export type Frame = z.infer<typeof frameSchema>;
