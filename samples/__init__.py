"""Games and examples, which `dxmessaging-demo` runs."""
