import { setImmediate } from 'node:timers/promises';
import type { ReminderRow } from '../../store/scoped/reminders.ts';
import type { ScopedStore } from '../../store/scoped/tenant-repositories.ts';
import type { Clock } from '../common/clock.ts';
import { createRandomId } from '../common/ids.ts';
import { assertContext, type IdentityContext } from '../contracts/identity-context.ts';
import type { Reminder, ReminderAccess } from '../contracts/tool.ts';
import { createCountLimitError } from '../i18n/errors/general.ts';
import { getAudienceKey } from '../memory/memories.ts';
import { convertDueTime, isTimezoneStale } from './reminder-schedule.ts';

/** A reminder's delivery account and encoded destination. */
export type ReminderOrigin = Pick<ReminderRow, 'account' | 'origin'>;

interface ReminderOptions {
  clock: Clock;
  maxReminderCount: number;
}

/** The caller's reminders for the audience of `context`. */
export class ScopedReminders implements ReminderAccess {
  readonly #store: ScopedStore;
  readonly #context: IdentityContext;
  readonly #getOrigin: () => ReminderOrigin;
  readonly #options: ReminderOptions;

  constructor(store: ScopedStore, context: IdentityContext, getOrigin: () => ReminderOrigin, options: ReminderOptions) {
    assertContext(context);
    this.#store = store;
    this.#context = context;
    this.#getOrigin = getOrigin;
    this.#options = options;
  }

  set({ text, dueAt, cron, isLocalTime }: Parameters<ReminderAccess['set']>[0]): Promise<string> {
    const { userId, audience, timezone } = this.#context;
    const { maxReminderCount } = this.#options;
    return this.#store.write(async (data) => {
      const rows = data.reminders(userId);
      if ((await rows.list()).length >= maxReminderCount) throw createCountLimitError(maxReminderCount);
      const id = createRandomId(6);
      await rows.add({
        ...this.#getOrigin(),
        reminder_id: id,
        audience: getAudienceKey(audience),
        text,
        cron,
        timezone,
        is_local_time: cron || isLocalTime ? 1 : 0,
        due_at: dueAt,
      });
      return id;
    });
  }

  /** Due times are in the caller's current timezone, even before the scheduler has stored them. */
  async list(): Promise<Reminder[]> {
    const { userId, timezone } = this.#context;
    const rows = await this.#store.read((data) => data.reminders(userId).list());
    const reminders: Reminder[] = [];
    for (const row of rows.filter((candidate) => this.#matchesAudience(candidate))) {
      const dueAt = isTimezoneStale(row, timezone) ? await this.#convertDueTime(row) : row.due_at;
      reminders.push({ id: row.reminder_id, text: row.text, dueAt, cron: row.cron });
    }
    return reminders.sort((a, b) => a.dueAt - b.dueAt);
  }

  cancel(id: string): Promise<boolean> {
    return this.#store.write(async (data) => {
      const rows = data.reminders(this.#context.userId);
      const row = (await rows.list()).find(
        (candidate) => candidate.reminder_id === id.toLowerCase() && this.#matchesAudience(candidate),
      );
      return row !== undefined && rows.consume(row);
    });
  }

  async #convertDueTime(row: ReminderRow): Promise<number> {
    const { getNextOccurrence } = await import('./cron.ts');
    // A search can take 10 ms.
    await setImmediate();
    return convertDueTime(row, this.#context.timezone, this.#options.clock.now(), getNextOccurrence);
  }

  #matchesAudience(row: ReminderRow): boolean {
    return row.audience === getAudienceKey(this.#context.audience);
  }
}
