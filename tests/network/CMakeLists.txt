# Tests between network namespaces that they make themselves. They need iproute2, and no root.

add_scenarios(network namespaces defaults)
add_scenarios(network clients defaults)
