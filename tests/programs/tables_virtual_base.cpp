// The vcall offset of `Base::inherited` is a zero, and lies right after the slots of `Derived`.
struct Base { virtual int inherited() { return 1; } long value = 0; };
struct Derived : virtual Base { virtual int added() { return 2; } };
Base* volatile object;
int main() { object = new Derived; }
