// Overrides with the code of a base's functions: `same` of the one it overrides, `other` of `kept`.
struct Base { virtual int same(); virtual int kept(); virtual int other(); int value = 1; };
struct Derived : Base { int same() override; int other() override; };
int Base::same() { return value + 1; }
int Base::kept() { return value + 2; }
int Base::other() { return value + 3; }
int Derived::same() { return value + 1; }
int Derived::other() { return value + 2; }
Base* volatile object;
int main() {
  object = new Base;
  object = new Derived;
}
