import { expect, test } from 'vitest';
import { lookUpLanguage } from '../../../core/i18n/languages.ts';
import { lookUpTimezone } from '../../../core/i18n/timezones.ts';

test.each([
  ['Seoul', 'Asia/Seoul'],
  ['asia/seoul', 'Asia/Seoul'],
  ['new york', 'America/New_York'],
  ['America/New York', 'America/New_York'],
  ['São Paulo', 'America/Sao_Paulo'],
  ['kolkata', 'Asia/Kolkata'],
  ['Germany', 'Europe/Berlin'],
  ['한국', 'Asia/Seoul'],
  ['日本', 'Asia/Tokyo'],
  ['UTC+9', '+09:00'],
  ['ＵＴＣ＋８', '+08:00'],
  ['gmt −3:30', '-03:30'],
  ['+0545', '+05:45'],
  ['UTC-0', 'UTC'],
])('the timezone %s resolves to %s', (input, expected) => {
  expect(lookUpTimezone(input)).toEqual({ value: expected });
});

test.each([
  ['China', ['Asia/Shanghai', 'Asia/Urumqi']],
  ['Korea', ['Asia/Pyongyang', 'Asia/Seoul']],
  ['Asia/Seol', ['Asia/Seoul']],
  ['EST', []],
  ['UTC+25', []],
  ['2027-01-01T00:00[Asia/Seoul]', ['Asia/Seoul']],
  ['', []],
])('the timezone %j is rejected with the candidates %j', (input, candidates) => {
  expect(lookUpTimezone(input)).toEqual({ candidates });
});

test('every zone that Intl lists resolves to itself', () => {
  const zones = Intl.supportedValuesOf('timeZone');
  expect(zones.map((zone) => lookUpTimezone(zone).value)).toEqual(zones);
});

test.each([
  ['Korean', 'ko'],
  ['한국어', 'ko'],
  ['韩语', 'ko'],
  ['kor', 'ko'],
  ['中文', 'zh'],
  ['简体中文', 'zh'],
  ['espanol', 'es'],
  ['pt-BR', 'pt'],
  ['Brazilian Portuguese', 'pt'],
  ['Hebrew', 'he'],
])('the language %s resolves to %s', (input, expected) => {
  expect(lookUpLanguage(input)).toEqual({ value: expected });
});

test.each([
  ['English or Korean', ['en', 'ko']],
  ['Koraen', ['ko']],
  ['cn', ['zh']],
  ['xx', []],
])('the language %j is rejected with the candidates %j', (input, candidates) => {
  expect(lookUpLanguage(input)).toEqual({ candidates });
});
