import type { Log } from '../../core/common/log.ts';

/** The puppets that log in to WeChat's web client. */
const WEB_PUPPET = /wechaty-puppet-wechat(4u)?(?![\w-])/;

/**
 * Maps contact ids to user ids. Ids valid for one login have the form `wechat:@…`, which core limits to the Member
 * role.
 */
export class WechatyIdMapper {
  readonly #log: Log;
  #usesTemporaryIds = false;

  constructor(puppet: string, log: Log) {
    this.#log = log;
    if (WEB_PUPPET.test(puppet)) this.#switchToTemporaryIds();
  }

  /** The web protocol's ids start with `@`, whichever puppet relays them. */
  detectTemporaryIds(contactId: string): void {
    if (contactId.startsWith('@')) this.#switchToTemporaryIds();
  }

  toUserId(contactId: string): string {
    this.detectTemporaryIds(contactId);
    return this.#usesTemporaryIds ? `wechat:@${contactId.replace(/^@/, '')}` : `wechat:${contactId}`;
  }

  /** Returns `undefined` if `userId` belongs to another platform. */
  toContactId(userId: string): string | undefined {
    return /^wechat:(.+)$/.exec(userId)?.[1];
  }

  #switchToTemporaryIds(): void {
    if (this.#usesTemporaryIds) return;
    this.#usesTemporaryIds = true;
    this.#log.warn(
      "this puppet's ids change at each login, and a name proves nothing: nobody here can hold a role above Member, " +
        'and after a new login people start afresh and rooms must be bound again',
    );
  }
}
