// What the manual's commands find as a test.
import { expect, test } from 'vitest';
import { sums } from './app.js';

test('sums', () => expect(sums[31]).toBe(13));
