// pickleparser reads a pickle into JavaScript's own types. It leaves each call as an object that holds the arguments.

import { readFileSync } from 'node:fs';
import { Parser } from 'pickleparser';
import { hex, serve } from '../common/serve.mjs';

// With its default types, keys would become text and sets would become arrays.
const OPTIONS = { unpicklingTypeOfDictionary: 'Map', unpicklingTypeOfSet: 'Set' };

const global = (module, name) => ({ type: 'global', module: String(module), name: String(name) });

function number(value) {
    if (Number.isSafeInteger(value) && !Object.is(value, -0)) return value;
    const bytes = Buffer.alloc(8);
    bytes.writeDoubleBE(value);
    return { type: 'float', hex: hex(bytes) };
}

function canonical(root) {
    const ids = new Map();
    const entries = (pairs) => Array.from(pairs, (pair) => pair.map(node));

    function fields(value) {
        if (Array.isArray(value)) return { type: 'list', items: value.map(node) };
        if (value instanceof Set) return { type: 'set', items: Array.from(value, node) };
        if (value instanceof Map) return { type: 'dict', entries: entries(value) };
        const { __module__: module, __name__: name } = Object.getPrototypeOf(value);
        const hidden = (key) => (Object.hasOwn(value, key) && !value.propertyIsEnumerable(key) ? value[key] : []);
        const state = entries(Object.entries(value));
        return {
            type: 'record',
            callable: global(module, name),
            args: hidden('args').map(node),
            kwargs: entries(hidden('kwargs')[0] ?? []),
            state: state.length ? { type: 'dict', entries: state } : null,
        };
    }

    function node(value) {
        if (value === undefined) return global('javascript', 'undefined'); // It is no Python value, not even None.
        if (typeof value === 'number') return number(value);
        if (typeof value === 'bigint') return { type: 'int', hex: value.toString(16) };
        if (typeof value === 'function') return global(value.prototype.__module__, value.prototype.__name__);
        if (value instanceof Uint8Array) return { type: 'bytes', hex: hex(value) };
        if (typeof value !== 'object' || value === null) return value;
        if (ids.has(value)) return { type: 'ref', id: ids.get(value) };
        ids.set(value, ids.size);
        return { id: ids.get(value), ...fields(value) };
    }

    return node(root);
}

const declaration = {
    name: 'pickleparser',
    version: JSON.parse(readFileSync(new URL('package.json', import.meta.url))).dependencies.pickleparser,
    level: 'values',
    profiles: ['bare-pickle'],
    conversions: [
        'tuples-as-lists', 'frozensets-as-sets', 'bytearrays-as-bytes', 'one-number-type', 'unevaluated-calls',
        'latin1-strings',
    ],
};
await serve(declaration, (path) => new Parser(OPTIONS).parse(readFileSync(path)), canonical);
