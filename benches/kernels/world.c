/* What a game's world does. */
#include "kernels.h"

/* Pointers: units in a linked list for each cell of a grid, which they keep leaving. */
static struct Walker { struct Walker *next; int x, y, met; } walkers[512], *cells[16][16];
API u32 run_crowd(u32 ticks) {
    u32 seed = 21, sum = 0;
    for (int i = 0; i < 512; i++) { walkers[i].x = next(&seed) % 256; walkers[i].y = next(&seed) % 256; walkers[i].met = 0; }
    while (ticks--) {
        for (int i = 0; i < 256; i++) cells[i / 16][i % 16] = 0;
        for (struct Walker *it = walkers; it < walkers + 512; it++) {
            it->x = (it->x + next(&seed) % 5 - 2) & 255;
            it->y = (it->y + next(&seed) % 5 - 2) & 255;
            struct Walker **cell = &cells[it->x / 16][it->y / 16];
            for (struct Walker *other = *cell; other; other = other->next)
                if ((other->x - it->x) * (other->x - it->x) + (other->y - it->y) * (other->y - it->y) < 30) other->met++;
            it->next = *cell;
            *cell = it;
        }
    }
    for (int i = 0; i < 512; i++) sum = sum * 31 + walkers[i].met;
    return sum;
}

/* A table and a chain of bytes: the checksum of a saved game. */
static u32 remainders[256];
static u8 saved[8192];
API u32 run_checksum(u32 rounds) {
    u32 seed = 23, sum = 0;
    for (u32 i = 0; i < 256; i++) {
        remainders[i] = i;
        for (int bit = 0; bit < 8; bit++) remainders[i] = remainders[i] >> 1 ^ (remainders[i] & 1) * 0xedb88320u;
    }
    for (int i = 0; i < 8192; i++) saved[i] = next(&seed);
    while (rounds--) {
        saved[rounds % 8192] = sum;
        for (int i = 0; i < 8192; i++) sum = remainders[(sum ^ saved[i]) & 255] ^ sum >> 8;
    }
    return sum;
}

/* Small structures of floats through calls: joints that turn, and are normalised again. */
typedef struct { float w, x, y, z; } Turn;
static Turn joints[128];
CALLED void combine(Turn *out, const Turn *a, const Turn *b) {
    *out = (Turn){ a->w * b->w - a->x * b->x - a->y * b->y - a->z * b->z, a->w * b->x + a->x * b->w + a->y * b->z - a->z * b->y,
                   a->w * b->y - a->x * b->z + a->y * b->w + a->z * b->x, a->w * b->z + a->x * b->y - a->y * b->x + a->z * b->w };
}
CALLED void normalise(Turn *it) {
    float scale = 1 / __builtin_sqrtf(it->w * it->w + it->x * it->x + it->y * it->y + it->z * it->z);
    it->w *= scale; it->x *= scale; it->y *= scale; it->z *= scale;
}
API u32 run_joints(u32 frames) {
    u32 seed = 25, sum = 0;
    for (int i = 0; i < 128; i++) {
        joints[i].w = 1; joints[i].x = next(&seed) / 9000.0f; joints[i].y = next(&seed) / 7000.0f; joints[i].z = -0.5f;
    }
    while (frames--)
        for (int i = 1; i < 128; i++) {
            combine(&joints[i], &joints[i], &joints[i / 2]);
            normalise(&joints[i]);
        }
    for (int i = 0; i < 128; i++) sum = sum * 31 + bits(joints[i].x) + bits(joints[i].w);
    return sum;
}
