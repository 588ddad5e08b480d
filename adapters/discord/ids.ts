const DISCORD_EPOCH_MS = 1_420_070_400_000;
const TIME_SHIFT = 22n;

export const toFoyerId = (snowflake: string): string => `discord:${snowflake}`;

/** Most specific first: the channel or thread, the thread's parent channel, the guild. */
export function getScopeIds(guildId: string, channelId: string, parentId?: string): string[] {
  const guild = `discord:${guildId}`;
  return [`${guild}:${channelId}`, ...(parentId ? [`${guild}:${parentId}`] : []), guild];
}

/** Returns the creation time of `snowflake`, in epoch milliseconds. */
export const getSnowflakeTime = (snowflake: string): number =>
  Number(BigInt(snowflake) >> TIME_SHIFT) + DISCORD_EPOCH_MS;

/** Returns the lowest snowflake with the timestamp `ms`. */
export const createSnowflake = (ms: number): string => String(BigInt(Math.floor(ms) - DISCORD_EPOCH_MS) << TIME_SHIFT);

/** Sorts oldest first. Snowflakes exceed `Number.MAX_SAFE_INTEGER`. */
export const compareSnowflakes = (a: string, b: string): number => Number(BigInt(a) - BigInt(b));
