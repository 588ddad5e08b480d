import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { formatLocalTime } from '../common/clock.ts';
import type { ProxySettings } from '../common/proxy.ts';
import { sanitizeForStorage } from '../common/strings.ts';
import { defineTool, type Tool, ToolError } from '../contracts/tool.ts';
import { createHttpFetchTool } from './http-fetch/tool.ts';

const MAX_REMINDER_LENGTH = 1000;
const MAX_CRON_LENGTH = 256;
const MINUTES_IN_TEN_YEARS = 5_259_600;

const UTC_OFFSET_SUFFIX = /(?:Z|[+-]\d\d:\d\d)\s*$/;

const MEMORY_TOOL_ACCESS = { permission: 'store_memories', ownData: true } as const;

// Descriptions are short, because they add input tokens to every model call.
const createMemoryTools = (): Tool[] => [
  defineTool({
    ...MEMORY_TOOL_ACCESS,
    name: 'memory_store',
    description: 'Remember a fact about the user for later chats. Reusing a key replaces its fact.',
    input: z.object({ key: z.string(), value: z.string() }),
    run: async ({ key, value }, { memories, now }) =>
      `Stored as ${JSON.stringify(await memories.store(key, value, now))}.`,
  }),
  defineTool({
    ...MEMORY_TOOL_ACCESS,
    name: 'memory_recall',
    description: 'Search what you remember about the user, by keywords.',
    input: z.object({ query: z.string() }),
    async run({ query }, { memories }) {
      const matches = await memories.search(query);
      return matches.length > 0 ? JSON.stringify(matches) : 'No memory matches.';
    },
  }),
  defineTool({
    ...MEMORY_TOOL_ACCESS,
    name: 'memory_forget',
    description: 'Forget one fact.',
    input: z.object({ key: z.string() }),
    run: async ({ key }, { memories }) => ((await memories.forget(key)) ? 'Forgotten.' : 'No memory has that key.'),
  }),
];

const createKnowledgeSearchTool = (): Tool =>
  defineTool({
    name: 'knowledge_search',
    description: "Search this organisation's documents by keywords. Name the source of what you use.",
    // Guests are offered this tool only if a public document exists, and search only public documents.
    openToGuests: true,
    input: z.object({ query: z.string() }),
    async run({ query }, { knowledge }) {
      const chunks = await knowledge.search(query);
      return chunks.length > 0 ? JSON.stringify(chunks) : 'No document matches. Try other words.';
    },
  });

const reminderInputSchema = z.object({
  text: z.string().trim().min(1).max(MAX_REMINDER_LENGTH),
  in_minutes: z.number().nullish(),
  at: z.string().describe("User's local time: 2027-01-31T09:00").nullish(),
  cron: z.string().describe("To repeat: five cron fields, in the user's timezone").nullish(),
});

async function resolveFirstDueTime(
  { in_minutes, at, cron }: z.output<typeof reminderInputSchema>,
  timezone: string,
  now: number,
): Promise<number> {
  if ([in_minutes, at, cron].filter(Boolean).length !== 1)
    throw new ToolError('Give exactly one of in_minutes, at and cron.');
  if (in_minutes) {
    if (in_minutes < 0 || in_minutes > MINUTES_IN_TEN_YEARS)
      throw new ToolError('in_minutes must be within ten years from now.');
    return now + Math.round(in_minutes * 60_000);
  }
  if (cron && cron.length > MAX_CRON_LENGTH)
    throw new ToolError(`cron must have at most ${MAX_CRON_LENGTH} characters.`);
  if (cron && cron.trim().split(/\s+/).length !== 5)
    throw new ToolError('cron must have five fields, as in "0 9 * * 1-5".');
  const localTime = at?.trim().replace(' ', 'T');
  if (localTime && !z.iso.datetime({ local: true, offset: true }).safeParse(localTime).success) {
    throw new ToolError('at must be like 2027-01-31T09:00.');
  }
  const { getNextOccurrence } = await import('./cron.ts');
  let time: number | undefined;
  try {
    time = getNextOccurrence(cron || localTime || '', timezone, now);
  } catch (cause) {
    throw new ToolError('That is not a valid schedule.', { cause });
  }
  if (time === undefined && cron) throw new ToolError('cron matches no time in the next ten years.');
  if (time === undefined)
    throw new ToolError(`That time is not in the future. It is now ${formatLocalTime(now, timezone)}.`);
  return time;
}

/** Returns a function whose calls resolve in separate event-loop iterations. */
function createYieldQueue(): () => Promise<void> {
  let last = Promise.resolve();
  return () => {
    last = last.then(() => setImmediate());
    return last;
  };
}

const createReminderTools = (yieldToEventLoop: () => Promise<void>): Tool[] => [
  defineTool({
    name: 'reminder_set',
    description: 'Remind the user in this chat later. Give one of in_minutes, at, cron.',
    ownData: true,
    input: reminderInputSchema,
    async run(args, { context: { timezone, isTimezoneAssumed }, reminders, now }) {
      // A search can take 10 ms, and one step can make many calls.
      if (args.cron) await yieldToEventLoop();
      const dueAt = await resolveFirstDueTime(args, timezone, now);
      const isLocalTime = Boolean(args.cron || (args.at && !UTC_OFFSET_SUFFIX.test(args.at)));
      const id = await reminders.set({
        text: sanitizeForStorage(args.text),
        dueAt,
        cron: args.cron || null,
        isLocalTime,
      });
      const confirmation = `Reminder ${id} is set for ${formatLocalTime(dueAt, timezone)}${args.cron ? ', and repeats' : ''}.`;
      if (!isLocalTime || !isTimezoneAssumed) return confirmation;
      return `${confirmation} Tell them that the timezone ${timezone} was assumed, and that the reminder moves if they set their timezone.`;
    },
  }),
  defineTool({
    name: 'reminder_cancel',
    description: "Cancel a reminder. Without an id, lists the user's reminders.",
    ownData: true,
    input: z.object({ id: z.string().nullish() }),
    async run({ id }, { context, reminders }) {
      if (id && (await reminders.cancel(id))) return 'Cancelled.';
      const activeReminders = (await reminders.list()).map(({ dueAt, ...rest }) => ({
        ...rest,
        next: formatLocalTime(dueAt, context.timezone),
      }));
      return `Nothing was cancelled. Their reminders here: ${JSON.stringify(activeReminders)}`;
    },
  }),
];

const createCurrentTimeTool = (): Tool =>
  defineTool({
    name: 'current_time',
    description: "The date and time now, in the user's timezone.",
    harmless: true,
    ownData: true,
    input: z.object({}),
    async run(_args, { context: { timezone }, now }) {
      const weekday = new Date(now).toLocaleDateString('en', { timeZone: timezone, weekday: 'long' });
      return `${weekday} ${formatLocalTime(now, timezone)} (${new Date(now).toISOString()})`;
    },
  });

export function createBuiltinTools(proxy?: ProxySettings): Tool[] {
  return [
    ...createMemoryTools(),
    createKnowledgeSearchTool(),
    ...createReminderTools(createYieldQueue()),
    createCurrentTimeTool(),
    createHttpFetchTool({ proxy }),
  ];
}
