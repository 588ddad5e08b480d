import type { ComponentChild, VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import stringWidth from 'string-width';
import { BlockWriter } from '../../../core/text/markdown/blocks.ts';
import { buildMarkupTree, Document, type MarkupNode } from '../../../core/text/markdown/document.ts';
import { createParser } from '../../../core/text/markdown/parser.ts';

const TAGS = { bold: 'strong', italic: 'em', strike: 's', code: 'code', quote: 'blockquote', pre: 'pre' } as const;

function renderNode(node: MarkupNode): ComponentChild {
  if (typeof node === 'string') return node;
  const { mark } = node;
  const children = node.children.map(renderNode);
  if (mark.kind === 'link') {
    return (
      <a href={mark.url} title={mark.url} target="_blank" rel="noreferrer">
        {children}
      </a>
    );
  }
  const Tag = TAGS[mark.kind];
  return <Tag>{children}</Tag>;
}

/** Uses the chat platforms' Markdown parser and builds elements, so `text` is never interpreted as HTML. */
export function Markdown({ text }: { text: string }): VNode {
  const parser = useMemo(createParser, []);
  const content = useMemo(() => {
    const markup = new Document();
    new BlockWriter(markup, (url) => /^https?:\/\//i.test(url), stringWidth).write(parser.parse(text, {}));
    return buildMarkupTree(markup.slice(0, markup.text.length)).map(renderNode);
  }, [parser, text]);
  return <div>{content}</div>;
}
