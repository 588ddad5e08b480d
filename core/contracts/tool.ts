import { z } from 'zod';
import { describeError, FoyerError } from '../common/errors.ts';
import { type ValidationResult, validateInput } from '../common/schemas.ts';
import type { IdentityContext } from './identity-context.ts';
import type { ToolSpec } from './model.ts';
import type { Permission } from './roles.ts';

export interface Memory {
  key: string;
  value: string;
}

/** The caller's memories for the current audience. No method takes a user id or a workspace id. */
export interface MemoryAccess {
  /** The qualified name of `key`: `workspace:<id>:user:<id>:<key>`. */
  fullName(key: string): string;
  /** Replaces any memory with the same key. Returns the normalized key. */
  store(key: string, value: string, now: number): Promise<string>;
  /** Deletes a memory by key or qualified name. Returns whether it existed. */
  forget(name: string): Promise<boolean>;
  /** Lists one page, newest first. */
  list(page: { limit: number; offset: number }): Promise<Memory[]>;
  /** Searches by keyword. A `query` without search terms, such as `*`, returns the newest memories. */
  search(query: string): Promise<Memory[]>;
  /** The memories for the prompt that answers `message`. Empty for a Guest, or if the memory database is unavailable. */
  recall(message: string): Promise<Memory[]>;
}

/** The workspace's documents that the caller and the current audience may read. */
export interface KnowledgeAccess {
  /** Returns matching chunks, best first. `source` is the document's name. */
  search(query: string): Promise<Array<{ source: string; text: string }>>;
}

export interface Reminder {
  id: string;
  text: string;
  dueAt: number;
  cron: string | null;
}

/** The caller's reminders for the current audience. */
export interface ReminderAccess {
  /** Creates a reminder and returns its id. With `cron` or `isLocalTime`, it follows changes of the user's timezone. */
  set(reminder: Omit<Reminder, 'id'> & { isLocalTime?: boolean }): Promise<string>;
  list(): Promise<Reminder[]>;
  /** Returns whether the reminder existed. */
  cancel(id: string): Promise<boolean>;
}

/** The fields of a tool that authorization reads. */
export interface ToolAccessMetadata {
  name: string;
  /** The default policy, used when no configured policy applies. */
  usualPolicy: 'allow' | 'supervised';
  /** Required in addition to the policy. */
  permission?: Permission;
  /** Exempts the tool from `default = "supervised"`. */
  harmless?: boolean;
  /** Guests may use the tool without a policy rule that names their role. */
  openToGuests?: boolean;
}

/** The context and resources that a tool receives. None can address another workspace or user. */
export interface ToolScope {
  context: IdentityContext;
  /** Aborts when the turn is stopped or the call's deadline passes. */
  signal: AbortSignal;
  now: number;
  memories: MemoryAccess;
  knowledge: KnowledgeAccess;
  reminders: ReminderAccess;
  /** Reads a workspace secret. Its value is redacted from the result. */
  secret(name: string): Promise<string | undefined>;
}

/**
 * An error whose message is shown: to the model if a tool throws it, else to the user. Other errors' messages are
 * hidden.
 */
export class ToolError extends FoyerError {
  constructor(message: string, options?: ErrorOptions) {
    super('tool_failed', message, options);
  }
}

export interface Tool<Args = unknown> extends ToolAccessMetadata, ToolSpec {
  /** The tool accesses only the caller's data, so the caller approves a supervised call. */
  ownData?: boolean;
  /** On MCP tools only: whether the server has an open connection. */
  isConnected?(): boolean;
  parse(raw: unknown): ValidationResult<Args>;
  /** Returns the result for the model. Core truncates it to `limits.tool_result_bytes`. */
  run(args: Args, scope: ToolScope): Promise<string> | string;
}

type ToolDefinition<Args> = Omit<Tool<Args>, 'parameters' | 'isConnected' | 'parse' | 'usualPolicy' | 'run'> &
  Partial<Pick<Tool, 'usualPolicy'>> & {
    input: z.ZodType<Args>;
    /** Returns the result for the model. An object is serialized as JSON. */
    run(args: Args, scope: ToolScope): Promise<string | object> | string | object;
  };

function toJsonSchema(name: string, input: z.ZodType): z.core.JSONSchema.BaseSchema {
  try {
    return z.toJSONSchema(input, { io: 'input' });
  } catch (error) {
    const hint = 'A model can send JSON only: for a date, use z.iso.datetime()';
    throw new FoyerError('bad_tool', `The input of the tool ${name} cannot be used: ${describeError(error)}. ${hint}`);
  }
}

/** Defines a tool whose arguments the zod object `input` describes and validates. `usualPolicy` defaults to `allow`. */
export function defineTool<Args>({ input, run, usualPolicy = 'allow', ...tool }: ToolDefinition<Args>): Tool<Args> {
  const { $schema: _, ...parameters } = input instanceof z.ZodType ? toJsonSchema(tool.name, input) : {};
  // Providers reject any request with a non-object tool schema, which would fail every turn.
  if (!('type' in parameters) || parameters.type !== 'object') {
    throw new FoyerError('bad_tool', `The input of the tool ${tool.name} must be a z.object({ … }) of zod 4`);
  }
  return {
    ...tool,
    usualPolicy,
    parameters,
    parse: (raw) => validateInput(input, raw),
    async run(args, scope) {
      const result = await run(args, scope);
      return typeof result === 'string' ? result : (JSON.stringify(result) ?? '');
    },
  };
}
