// A library for `vtbl diff`. -DGROWN moves a base, and -DAPPENDED adds a slot at the end.
struct Pad {
  virtual ~Pad() {}
#ifdef GROWN
  long grown;
#endif
};
struct Api {
  virtual int first() = 0;
  virtual ~Api() {}
#ifdef APPENDED
  virtual int appended() { return 2; }
#endif
};
struct Impl : Pad, Api { int first() override { return 1; } };
Api* make() { return new Impl; }
