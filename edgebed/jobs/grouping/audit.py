"""What the audit asks of the grouping job."""

from edgebed.audit.equilibrium import equilibrium
from edgebed.audit.feedback import check_messages

CHECK_MESSAGES = check_messages
MEASUREMENTS = {"equilibrium": equilibrium}
