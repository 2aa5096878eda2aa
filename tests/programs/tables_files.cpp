// Classes whose tables are easily misread in a file on its own.

// A vbase offset of 12 is the distance from its own middle to the typeinfo pointer.
struct Width { int w; };
struct Height { int h; };
struct Box : virtual Width, virtual Height { int id; } box;

// Without RTTI, its zero offsets look like a prefix.
struct Api { virtual void run() {} };
struct Service : virtual Api { void run() override {} } service;

// Stream's own vtable is in another file. Here there is only Stream-in-File.
struct Buffer { virtual int size(); long bytes; };
struct Stream : virtual Buffer { virtual int read(); };
struct File : Stream { int read() override; long more[4]; File(); };
int File::read() { return 1; }
File::File() {}

// Tag has no vptr, and Shape has one.
struct Tag {};
struct Shape : Tag { virtual int area(); virtual int sides(); };
struct Square : Shape { int area() override; };
int Shape::area() { return 1; }
int Shape::sides() { return 2; }
int Square::area() { return 3; }

// g++ leaves the only slots of Both's second table null.
struct Runner { virtual void run() = 0; virtual ~Runner() {} };
struct Closer { virtual ~Closer() {} };
struct Both : Runner, Closer { virtual void key(); };
void Both::key() {}
