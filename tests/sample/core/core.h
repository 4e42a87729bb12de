#define BASE 40

int first(void);
int second(void);
