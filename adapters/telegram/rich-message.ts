import { z } from 'zod';
import { type FileFields, fileFieldsSchema, fileSchema, locationSchema, optionalString } from './payloads.ts';

/** Telegram allows 16 levels of blocks and formatting, and each may add an array and a list item. */
const MAX_DEPTH = 64;
const UNREADABLE_CONTENT = '[content that cannot be read]';

const childSchema = z.unknown().optional();
/** One level of a `RichText`, a `RichBlock`, a caption, a list item, a table cell or a button. */
const nodeSchema = z.object({
  ...fileFieldsSchema.shape,
  type: optionalString,
  text: childSchema,
  summary: childSchema,
  caption: childSchema,
  credit: childSchema,
  button: childSchema,
  blocks: z.array(z.unknown()).optional(),
  items: z.array(z.unknown()).optional(),
  buttons: z.array(z.unknown()).optional(),
  cells: z.array(z.array(z.unknown())).optional(),
  label: optionalString,
  has_checkbox: z.boolean().optional(),
  is_checked: z.boolean().optional(),
  language: optionalString,
  expression: optionalString,
  alternative_text: optionalString,
  url: optionalString,
  email_address: optionalString,
  phone_number: optionalString,
  location: locationSchema.optional(),
  voice_note: fileSchema.optional(),
});

type RichNode = z.infer<typeof nodeSchema>;

const MEDIA_BLOCK_TYPES = new Set(['photo', 'video', 'animation', 'audio', 'voice_note', 'document']);
/** The markers around formatted text whose meaning would otherwise be lost. */
const TEXT_MARKERS = new Map([
  ['strikethrough', ['~~', '~~']],
  ['code', ['`', '`']],
  ['subscript', ['_{', '}']],
  ['superscript', ['^{', '}']],
]);

/** Returns a `RichMessage` as Markdown, and the files of its media blocks in order. */
export function readRichMessage(richMessage: unknown): { text: string; files: FileFields[] } {
  const files: FileFields[] = [];

  function readNode(value: unknown, depth: number, isBlock = false): string {
    if (value === undefined || typeof value === 'string') return value ?? '';
    if (depth > MAX_DEPTH) return UNREADABLE_CONTENT;
    if (Array.isArray(value)) return value.map((item) => readNode(item, depth + 1)).join('');
    const node = nodeSchema.safeParse(value).data;
    if (!node) return UNREADABLE_CONTENT;
    if (node.expression !== undefined) return isBlock ? `$$${node.expression}$$` : `$${node.expression}$`;
    const details = [readNode(node.caption, depth + 1), node.credit ? `— ${readNode(node.credit, depth + 1)}` : ''];
    return joinLines([readNode(node.summary, depth + 1), readBody(node, depth + 1), ...details]);
  }

  function readBody(node: RichNode, depth: number): string {
    const { type = '', cells, items, buttons, location } = node;
    if (cells) return formatTable(cells.map((row) => row.map((cell) => readNode(cell, depth))));
    if (items ?? buttons) return joinLines((items ?? buttons ?? []).map((item) => readNode(item, depth)));
    if (location) return `[a map: ${location.latitude}, ${location.longitude}]`;
    if (MEDIA_BLOCK_TYPES.has(type)) {
      files.push({ ...node, voice: node.voice_note });
      return `[${type.replace('_', ' ')}]`;
    }
    const blocks = node.blocks?.map((block) => readNode(block, depth, true)).filter(Boolean);
    const content = blocks?.join(node.label === undefined ? '\n\n' : '\n');
    return formatContent(node, content ?? node.alternative_text ?? readNode(node.text ?? node.button, depth));
  }

  return { text: readNode(richMessage, 0), files };
}

function formatContent(node: RichNode, content: string): string {
  const { type, label } = node;
  if (label !== undefined) {
    const checkbox = node.has_checkbox ? `[${node.is_checked ? 'x' : ' '}] ` : '';
    return `${label} ${checkbox}${content.replaceAll('\n', '\n  ')}`;
  }
  if (type === undefined || type === 'anchor') return appendTarget(content, node.url);
  if (type === 'divider') return '---';
  if (type === 'heading') return `# ${content}`;
  if (type === 'pre') return `\`\`\`${node.language ?? ''}\n${content}\n\`\`\``;
  if (type.endsWith('quote')) return `> ${content.replaceAll('\n', '\n> ')}`;
  if (node.text === undefined && !content) return UNREADABLE_CONTENT;
  const [opening = '', closing = ''] = TEXT_MARKERS.get(type) ?? [];
  return opening + appendTarget(content, node.url ?? node.email_address ?? node.phone_number) + closing;
}

/** Writes the target of a link after its label, unless they are equal. */
export function appendTarget(label: string, target: string | undefined): string {
  return target && target !== label ? `${label} (${target})` : label;
}

function formatTable(rows: string[][]): string {
  const formatCell = (cell: string): string => cell.replaceAll('|', '\\|').replaceAll('\n', '<br>');
  return joinLines(rows.map((row) => `| ${row.map(formatCell).join(' | ')} |`));
}

function joinLines(lines: string[]): string {
  return lines.filter(Boolean).join('\n');
}
