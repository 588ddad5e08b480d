import { hash } from 'node:crypto';
import type { CallToolResult, ContentBlock, Tool as ListedTool } from '@modelcontextprotocol/client';
import type { Redactor } from '../../common/redactor.ts';
import type { ToolSpec } from '../../contracts/model.ts';

const MAX_TOOL_NAME_LENGTH = 64;
const MAX_PREFIX_LENGTH = 32;

/**
 * The hash keeps sanitized names distinct, and stable whatever other tools are listed, since policies refer to them.
 */
function sanitizeName(name: string, maxLength: number): string {
  const digest = hash('sha256', name).slice(0, 8);
  return `${name.replace(/[^A-Za-z0-9-]+/g, '_').slice(0, maxLength - digest.length - 1)}-${digest}`;
}

/** A prefix never holds `__` or ends in `_`, so no server can list a tool under another server's name. */
export function getToolPrefix(server: string): string {
  const isValidPrefix = /^[\w-]+$/.test(server) && !/__|_$/.test(server) && server.length <= MAX_PREFIX_LENGTH;
  return `${isValidPrefix ? server : sanitizeName(server, MAX_PREFIX_LENGTH)}__`;
}

function buildToolName(server: string, tool: string): string {
  const prefix = getToolPrefix(server);
  const maxLength = MAX_TOOL_NAME_LENGTH - prefix.length;
  return prefix + (/^[\w-]+$/.test(tool) && tool.length <= maxLength ? tool : sanitizeName(tool, maxLength));
}

function redactJson(value: unknown, redactor: Redactor): unknown {
  if (typeof value === 'string') return redactor.redact(value);
  if (Array.isArray(value)) return value.map((item) => redactJson(item, redactor));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [redactor.redact(key), redactJson(item, redactor)]),
  );
}

/** Converts a server's tool to the specification that the model receives. */
export function toToolSpec(server: string, tool: ListedTool, redactor: Redactor): ToolSpec {
  const { $schema: _, ...schema } = tool.inputSchema;
  return {
    name: buildToolName(server, redactor.redact(tool.name)),
    description: redactor.redact(tool.description ?? tool.title ?? tool.name),
    // OpenAI refuses an object schema that lacks `properties`.
    parameters: { properties: {}, ...(redactJson(schema, redactor) as object) },
  };
}

function formatContentBlock(part: ContentBlock): string {
  switch (part.type) {
    case 'text':
      return part.text;
    case 'resource_link':
      return `[link: ${part.name}, ${part.uri}]`;
    case 'resource':
      return 'text' in part.resource ? part.resource.text : `[file not shown: ${part.resource.uri}]`;
    default:
      return `[${part.type} not shown: ${part.mimeType}]`;
  }
}

export function formatToolResult({ content, structuredContent }: CallToolResult, redactor: Redactor): string {
  const parts = content.map(formatContentBlock);
  if (structuredContent !== undefined && !content.some((part) => part.type === 'text')) {
    parts.push(JSON.stringify(structuredContent));
  }
  return redactor.redact(parts.join('\n')) || '[no output]';
}
