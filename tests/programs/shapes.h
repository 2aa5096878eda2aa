struct Named { virtual const char* name() const; long id = 1; protected: ~Named() = default; };
struct Shape { virtual ~Shape(); virtual int sides() const; long colour = 2; };
struct Circle : Named, Shape { Circle() {} int sides() const override; double radius = 3; };
Shape* make_circle();
