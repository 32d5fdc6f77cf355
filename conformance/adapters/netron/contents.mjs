// The content of a tensor, in whichever of the protocol's three forms suits its size.

import { createHash } from 'node:crypto';
import { hex } from '../common/serve.mjs';

export function flat(bytes, hashAbove) {
    return bytes.length > hashAbove ? { sha256: createHash('sha256').update(bytes).digest('hex') } : { data: hex(bytes) };
}

// `size` is the bytes of an element. A view that does not fit its storage is left to the runner, which says so.
export function strided(storage, size, shape, strides, hashAbove) {
    const view = (bytes) => ({ view: { data: hex(bytes), offset: 0, strides } });
    if (storage.length <= hashAbove || shape.includes(0)) return view(shape.includes(0) ? Buffer.alloc(0) : storage);
    const last = shape.reduce((sum, length, axis) => sum + (length - 1) * strides[axis], 0);
    const fits = shape.length === strides.length && Math.min(...shape, ...strides) >= 0 && (last + 1) * size <= storage.length;
    if (!fits) return view(Buffer.alloc(0));
    const content = Buffer.alloc(shape.reduce((product, length) => product * length, size));
    let filled = 0;
    (function gather(axis, start) {
        if (axis === shape.length) {
            for (let byte = 0; byte < size; byte++) content[filled++] = storage[start + byte];
        } else if (axis === shape.length - 1 && strides[axis] === 1) {
            content.set(storage.subarray(start, start + shape[axis] * size), filled);
            filled += shape[axis] * size;
        } else {
            for (let index = 0; index < shape[axis]; index++) gather(axis + 1, start + index * strides[axis] * size);
        }
    })(0, 0);
    return flat(content, hashAbove);
}
