"""FedProx (Li et al., 2020): edgebed run federated --set federated.trainer=examples/fedprox.py:FedProx"""

import torch


class FedProx:
    """SGD with a pull toward the round's starting weights, of strength `federated.options.mu`."""

    def __init__(self, settings, model):
        self.model, self.rate, self.mu = model, settings.learning_rate, settings.options.get("mu", 0.01)
        self.parameters = [each for each in model.parameters() if each.requires_grad]
        self.start = [each.detach().clone() for each in self.parameters]

    def step(self, x, y):
        loss = torch.nn.functional.cross_entropy(self.model(x), y)
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        with torch.no_grad():
            for parameter, gradient, start in zip(self.parameters, gradients, self.start):
                parameter.sub_(gradient + self.mu * (parameter - start), alpha=self.rate)
