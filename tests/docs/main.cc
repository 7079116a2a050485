// The docs' code is linked into this test and not run: that it builds is the check.
int main() {}
