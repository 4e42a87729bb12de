"""Has sysconfig name the target's modules, since pybind11 and others ask the interpreter for their suffix."""

import sys
import sysconfig

TARGET = {"EXT_SUFFIX": "${suffix}", "SO": "${suffix}", "SOABI": "${soabi}"}

sysconfig.get_config_vars().update(TARGET)
# distutils fills a table of its own from this module.
for name, module in list(sys.modules.items()):
    if name.startswith("_sysconfigdata"):
        module.build_time_vars.update(TARGET)
