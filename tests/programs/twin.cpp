namespace {
struct Twin { virtual int one() { return 2; } virtual int two() { return 3; } long own[4] = {}; };
}
void* other_twin() { return new Twin; }
