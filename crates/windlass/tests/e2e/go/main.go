// A program on the core SDK alone. The variable ENDING says how it goes on after its first resource.
package main

import (
	"errors"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

type object struct {
	pulumi.CustomResourceState
	Metadata pulumi.MapOutput `pulumi:"metadata"`
}

func declare(ctx *pulumi.Context, name string, data pulumi.Map) (*object, error) {
	var result object
	inputs := pulumi.Map{"metadata": pulumi.Map{"name": pulumi.String(name)}, "data": data}
	return &result, ctx.RegisterResource("kubernetes:core/v1:ConfigMap", name, inputs, &result)
}

func program(ctx *pulumi.Context) error {
	first, err := declare(ctx, "first", pulumi.Map{"stack": pulumi.String(ctx.Project() + "/" + ctx.Stack())})
	if err != nil {
		return err
	}
	uid := first.Metadata.MapIndex(pulumi.String("uid"))
	switch os.Getenv("ENDING") {
	case "without second":
		return nil
	case "error", "ignored error":
		return errors.New("no capacity")
	case "panic":
		panic("out of range")
	case "exit":
		os.Exit(0)
	case "exit in apply":
		uid.ApplyT(func(any) any { os.Exit(0); return nil })
		return nil
	}
	ctx.Export("uid", uid)
	ctx.Export("tokenIsSecret", pulumi.Bool(ctx.IsConfigSecret("shop:token")))
	_, err = declare(ctx, "second", pulumi.Map{"after": uid, "token": config.RequireSecret(ctx, "token")})
	return err
}

func main() {
	if os.Getenv("ENDING") == "ignored error" {
		_ = pulumi.RunErr(program)
		return
	}
	pulumi.Run(program)
}
