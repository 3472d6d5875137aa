/* The limit: Q-learning with a UCB bonus on any small dense table, with nothing else to do.
 * Input: S A H episodes, then for each state and action a reward and S probabilities.
 * Output: steps per second, and the learned value of state 0, which keeps the work alive. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static uint64_t stream = 1;

static inline double uniform(void) {
    uint64_t z = stream += 0x9E3779B97F4A7C15u;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
    z = (z ^ z >> 27) * 0x94D049BB133111EBu;
    return ((z ^ z >> 31) >> 11) * 0x1p-53;
}

int main(void) {
    int S, A, H, K = 0;
    long episodes;
    if (scanf("%d %d %d %ld", &S, &A, &H, &episodes) != 4) return 1;
    double *reward = calloc(S * A, 8), *below = calloc(S * A * S, 8);
    int *next = calloc(S * A * S, sizeof(int));
    for (int row = 0; row < S * A; row++) {
        int width = 0;
        double p, total = 0;
        if (scanf("%lf", reward + row) != 1) return 1;
        for (int t = 0; t < S; t++) {
            if (scanf("%lf", &p) != 1) return 1;
            if (p > 0) next[row * S + width] = t, below[row * S + width++] = total += p;
        }
        for (int k = width - 1; k < S; k++) below[row * S + k] = 2;
        if (width > K) K = width;
    }
    double *Q = calloc(H * S * A, 8), *N = calloc(H * S * A, 8), *V = calloc((H + 1) * S, 8);
    for (int i = 0; i < H * S * A; i++) V[i / A] = Q[i] = H - i / (S * A);

    clock_t began = clock();
    for (long episode = 0; episode < episodes; episode++) {
        for (int h = 0, s = 0; h < H; h++) {
            double *q = Q + (h * S + s) * A, u = uniform();
            int a = 0, slot = 0;
            for (int b = 1; b < A; b++) a = q[b] > q[a] ? b : a;
            int row = s * A + a;
            for (int k = 0; k < K - 1; k++) slot += u >= below[row * S + k];
            int arrival = next[row * S + slot];
            double n = ++N[h * S * A + row];
            double target = reward[row] + V[(h + 1) * S + arrival] + 0.1 * (H - h) / sqrt(n);
            q[a] += (H + 1) / (H + n) * (target - q[a]);
            double best = q[0];
            for (int b = 1; b < A; b++) best = q[b] > best ? q[b] : best;
            V[h * S + s] = best < H - h ? best : H - h;
            s = arrival;
        }
    }
    printf("%f %f\n", (double)episodes * H * CLOCKS_PER_SEC / (clock() - began), V[0]);
    return 0;
}
